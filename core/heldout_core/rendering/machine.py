"""What a machine can do to keep runs apart, and the one change that would improve it most."""

from collections.abc import Mapping, Sequence

from attrs import frozen

from heldout_core.programs.visibility import check_landlock

# Each of these refuses namespaces when it has the first value, and allows them with the second.
NAMESPACE_SETTINGS = {
    "kernel.apparmor_restrict_unprivileged_userns": ("1", "0"),
    "kernel.unprivileged_userns_clone": ("0", "1"),
    **{f"user.max_{kind}_namespaces": ("0", "15000") for kind in ("user", "mnt", "pid", "net", "ipc")},
}


@frozen(kw_only=True)
class Machine:
    is_linux: bool
    landlock_abi: int
    has_namespaces: bool
    reuses_copies: bool
    settings: Mapping[str, str | None]
    turned_off: Sequence[str]  # by these variables
    is_in_container: bool
    engine: str | None

    def can_confine(self, network: bool = True) -> bool:
        return (
            check_landlock(self.landlock_abi, network, self.has_namespaces)
            .map(lambda _: True)
            .value_or(False)
        )


def _advice(machine: Machine) -> str:
    if machine.turned_off:
        return f"unset {' '.join(machine.turned_off)}"
    if not machine.is_linux or machine.landlock_abi == 1:
        return "use Linux 5.19 or later, or --image with Podman or Docker"
    if not machine.landlock_abi:
        return "boot Linux 5.19 or later with landlock in its lsm= list"
    if not machine.has_namespaces:
        for name, (refusing, allowing) in NAMESPACE_SETTINGS.items():
            if machine.settings.get(name) == refusing:
                return f"sudo sysctl -w {name}={allowing}"
        options = " ".join(
            f"--security-opt {each}=unconfined" for each in ("seccomp", "apparmor", "systempaths")
        )
        return f"start this container with {options}" if machine.is_in_container else "allow user namespaces"
    return "" if machine.reuses_copies else "set TMPDIR to a folder on ext4, XFS or Btrfs"


def machine_text(machine: Machine) -> str:
    rows = {
        "Confinement": f"yes, by Landlock ABI {machine.landlock_abi}"
        if machine.can_confine()
        else "no, so programs need --image or --sandbox",
        "Namespaces": (
            "yes: each program has its own /tmp, terminals, processes and loopback"
            if machine.has_namespaces
            else "no: checks that need /tmp, a terminal or loopback take turns with the machine's"
        ),
        "Denying the network": "yes" if machine.can_confine(network=False) else "no",
        "Reused copies": "yes: a large workspace starts quickly"
        if machine.reuses_copies
        else "no: each workspace is copied whole",
        "Containers": f"yes, with {machine.engine}"
        if machine.engine
        else "no: tasks with an image need Podman or Docker",
    }
    advice = _advice(machine)
    last = f"To improve it: {advice}" if advice else "There is nothing to improve."
    return "\n".join([*(f"{name + ':':21}{text}" for name, text in rows.items()), "", last])
