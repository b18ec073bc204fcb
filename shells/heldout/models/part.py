"""What a model as the agent and a model as the judge have in common."""

import os
from collections.abc import Mapping
from contextlib import closing
from typing import Self

from attrs import frozen

from heldout.models.client import ModelClient, endpoint_variables
from heldout.parts import Part
from heldout.programs.resources import SharedResources
from heldout_core.errors import unwrap
from heldout_core.programs.model_faults import Fault, FaultKind
from heldout_core.programs.models import ModelSettings
from heldout_core.validation.converter import read_options


@frozen(repr=False)
class ModelPart(Part):
    settings: ModelSettings

    @classmethod
    def of(cls, options: Mapping[str, object], file: object = None) -> Self:
        return cls(unwrap(read_options(options, ModelSettings), file))

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.settings.fingerprint()})"

    def settings_digests(self) -> dict[str, str]:
        return {f"{self.owner}'s model and its settings": self.settings.fingerprint()}

    def variables(self) -> dict[str, str]:
        return endpoint_variables(self.settings, os.environ)

    def open_client(self, resources: SharedResources) -> ModelClient:
        return resources.stack.enter_context(closing(ModelClient(self.settings, resources.environment)))


def explanation(fault: Fault) -> str:
    """What an endpoint says of a wrong key may quote a part of it, which masking would miss."""
    return fault.message if fault.kind is FaultKind.SETUP else f"{fault.message}\n{fault.detail}"
