# ruff: noqa: RUF001 - the replies are in other scripts on purpose
"""Numbers and letters in any language and format. One that is denied, hedged, signed or scaled never passes."""

import re

import pytest
from attrs import evolve

from heldout_core.judges.choice import chosen_letters
from heldout_core.judges.names import JUDGES
from heldout_core.replies import final_answer, languages, without_reasoning
from tests.core.judges.test_final_answers import CITIES, case_of, verdict

DENIED = (
    "The answer is not 12.",
    "The answer is definitely not **12**.",
    "Answer: not 12",
    "It isn't 12.",
    "The total cannot be exactly $12.",
    "It does not equal 3 * 4 = 12.",
    r"The answer is not \boxed{12}.",
    r"\boxed{\text{not } 12}",
    r"\boxed{x \neq 12}",
    "Answer: x != 12",
    "x ≠ 12",
    "12 is not the answer.",
    "So 12 is wrong.",
    "I don't think the answer is 12.",
    "If the answer is 12, something is off.",
    "Is it 12?",
    "That makes 12. The answer is fifty-two.",
    "The answer (in digits) is 6. He eats 12",
    "So the answer is:\n3 x 4 = 12\n12 + 1 = 13",
    "The answer is by no means 12.",
    "The answer is 12. Wait, no.",
    "The answer is 12. No, wait. It is 13.",
    "The answer is 12. Let me see. The answer is not 12.",
    "The answer is 12.\nSo the answer is undefined.",
    "It is 13, not 12.",
    "Die Antwort ist nicht 12.",
    "La réponse n'est pas 12.",
    "La respuesta no es 12.",
    "A resposta não é 12.",
    "La risposta non è 12.",
    "Ответ не 12.",
    "答案不是12。",
    "答えは12ではありません。",
    "정답은 12가 아닙니다.",
    "Cevap 12 değil.",
    "उत्तर 12 नहीं है।",
)
BOUNDED = (
    "The answer is more than 12.",
    "Answer: > 12",
    "Answer: <12",
    "It is 12 or more.",
    "Answer: 12+",
    "The answer is over 12.",
    "Answer: 12 or thirteen",
    "Es sind weniger als 12.",
    "答案是大于12",
)
SIGNED = (
    "Answer: - 12",
    "It is - $12.",
    "Answer: –12",
    "Answer: —12",
    "答案：－１２",
    "It is minus 12.",
    "It is negative 12.",
    "Answer: -(12)",
    "Answer: ±12",
    "Answer: -$ 12",
    r"\boxed{- 12}",
    r"\boxed{\pm 12}",
    "答案是负12",
    "Il fait moins 12.",
    "It is 12 degrees below zero.",
)
SCALED = (
    *(
        f"Answer: 12{scale}"
        for scale in ("k", "K", "M", "bn", " k", " Mio.", " Millionen", " millones", " mil")
    ),
    *(
        f"Answer: 12{scale}"
        for scale in ("万", "亿", "千", "만", " тысяч", " lakh", " dozen", " hundred", "‰")
    ),
    *(
        "It costs $12m.",
        "It costs $12 M.",
        "It is 12 and a half.",
        "It is 12 squared.",
        "It is 12 hundredths.",
    ),
    *(
        "It is 3 million 12.",
        "答案是3万12",
        r"\boxed{12 \text{ million}}",
        r"Answer: $12$ million",
        "答案是5分之12",
    ),
    *("Answer: 12 500", "Answer: 12'500", r"\boxed{12\ 500}", "Answer: 12 × 10^3", "Answer: 12 times 10^3"),
)
HEDGED = (
    *(f"Antwort: 12 {word} 13" for word in ("oder", "ou", "o", "или", "eller", "veya", "bis", "vagy", "of")),
    *("答案是12或13", "答案：12到13", "12または13です", "12 또는 13", "Es sind 12 oder vielleicht 13."),
    *("Answer: 12, 13", "Answer: 12 (or 13)", "The answer is 12, maybe 13.", "The answer is 12. Or 13."),
    *("It is 12 apples, or possibly 13.", "12 red apples or 13 red apples", "12个或13个", "Entre 12 et 13."),
    *(r"\boxed{12} oder \boxed{13}", r"$\boxed{12}$ o $\boxed{13}$", r"\boxed{12} 或 13", "Answer: 12~13"),
    *('{"answer": "12 or 13"}', '{"answer": [12, 13]}', '[{"answer": 12}, {"answer": 13}]'),
)


@pytest.mark.parametrize("reply", [*DENIED, *BOUNDED, *SIGNED, *SCALED])
def test_a_number_that_is_denied_bounded_signed_or_scaled_is_not_that_number(reply):
    with_windows_line_ends = f"{reply}\n".replace("\n", "\r\n")
    assert verdict("numeric", "12", reply) == verdict("numeric", "12", with_windows_line_ends) == "fail"


@pytest.mark.parametrize("reply", HEDGED)
def test_neither_number_of_a_hedge_is_read(reply):
    assert verdict("numeric", "12", reply) == verdict("numeric", "13", reply) == "fail"


@pytest.mark.parametrize(
    ("number", "reply", "never"),
    [
        *(("12500", f"Il reste 12{space}500 euros.", "500") for space in " \u00a0\u2009\u202f\u2007'’_"),
        ("1200000", "It is 12,00,000 rupees.", "12"),
        ("12500", "答案：１２，５００", "12"),
        ("12", "3×4=12，所以是12。", "4"),
        ("-0.25", r"\boxed{- \frac{1}{4}}", "0.25"),
        ("-12", "Answer: –12", "12"),
        ("120000", "答案是12万元", "12"),
        ("12", "答案是12千克", "12000"),
        ("1500000", "Es sind 1.5 Mio. Euro", "1.5"),
        ("1.6e-19", r"The answer is $1.6 \times 10^{-19}$ C.", "1.6"),
        ("1.6e-19", "It is 1.6 × 10⁻¹⁹ C.", "10"),
        ("300", "It is 300 K.", "300000"),
        ("12", "The number of marbles that are not red is 12.", "0"),
        ("12", "She needs at least 12 buses.", "0"),
        ("12", "Hay al menos 12.", "-12"),
        ("13", "It is 13, not 12.", "12"),
        ("13", "The answer is not 12 but 13.", "12"),
        ("13", "The answer is 13. The answer is not 12.", "12"),
        ("13", "The answer is 12. Wait, no. It is 13.", "12"),
        ("12", "The answer is 12. Let us check if the answer is 12: 3 rooms, yes.", "3"),
        ("12", "The answer is 12. The answer is reasonable for 3 rooms.", "3"),
        ("12", "Answer:\n> 12", "0"),
        ("12", "### Final Answer\n\n12 tiles for 3 rooms", "3"),
        ("12", "Ответ — 12, за 3 дня.", "3"),
        ("12", '{"answer": 12, "confidence": 0.9}', "0.9"),
        ("12", '```json\n{"why": "the answer is 3 times that", "final_answer": "12"}\n```', "3"),
        ("12", "<|begin_of_box|>12<|end_of_box|> in 3 steps", "3"),
        ("13", "Answer: Janet has 16 eggs. She eats 3, which leaves 13.", "16"),
        ("13", "So.\nAnswer:\n1. She has 16.\n2. That leaves 13.", "1"),
        ("0.5", "It is 50% or 0.5.", "50"),
        ("12", "الإجابة هي ١٢", "0"),
    ],
)
def test_a_number_is_read_whole(number, reply, never):
    assert (verdict("numeric", number, reply), verdict("numeric", never, reply)) == ("pass", "fail")


def test_a_dash_that_stands_apart_may_be_a_sign_or_a_bullet():
    assert (
        verdict("numeric", "0.25", "Answer: - 1/4") == verdict("numeric", "-0.25", "Answer: - 1/4") == "fail"
    )


@pytest.mark.parametrize(
    ("question", "reply", "number"),
    [
        ("How many dozens of eggs?", "7 dozen eggs", "7"),
        ("How many eggs are in the dozen boxes?", "7 dozen eggs", "84"),
        ("What is the revenue (in millions)?", "$7 million", "7"),
        ("How many thousands?", "$7 million", "7000000"),
        ("一共多少万元？", "7万元", "7"),
    ],
)
def test_a_scale_that_the_question_asks_in_is_a_unit(question, reply, number):
    assert JUDGES["numeric"](evolve(case_of(number, reply), prompt=question)).verdict == "pass"


def test_the_answer_in_a_sentence_is_the_number_that_the_question_does_not_hold():
    def passing(question):
        cases = (case_of(number, "Answer: After 3 days she has 12.") for number in ("3", "12"))
        return [JUDGES["numeric"](evolve(case, prompt=question)).verdict == "pass" for case in cases]

    assert passing("How many has she after 3 days?") == [False, True]
    assert passing("When has she 12?") == [True, False]
    assert passing("What happens?") == [False, False]


def test_a_space_parts_the_numbers_of_a_task_that_expects_several():
    assert verdict("numeric", ["100", "200"], "100 200") == "pass"
    assert verdict("numeric", ["3", "4"], r"\boxed{3, 4, 5}") == "fail"


@pytest.mark.parametrize("choices", [CITIES, ()])
@pytest.mark.parametrize(
    "reply",
    [
        *(
            "故选B。",
            "【答案】B",
            "答案：Ｂ",
            "答案是（B）。",
            "所以正确答案为B项",
            "正确选项是B",
            "答案选B",
            "故选：B．",
        ),
        *("答えはBです。", "正解は「B」です", "정답은 B입니다.", "Правильный ответ: B", "Doğru cevap B."),
        *("Die richtige Antwort lautet B.", "Die Antwort ist Option B.", "La bonne réponse est B."),
        *("La respuesta correcta es la B.", "A resposta correta é a letra B.", "La risposta corretta è B."),
        *("Answer:\n> B", "Answer:\n\n- B", "## Answer\nB", "Answer: 'B'", "Answer: “B”", "Answer: [[B]]"),
        *('{"answer": "B"}', "{'answer': 'B'}", '{"answer": "B", "why": "the answer is A only by size"}'),
        *(
            "The answer is B. The answer is not A.",
            "The answer is B, and (C) is wrong.",
            "A不对，不应选A，故选B",
        ),
    ],
)
def test_a_letter_is_read_in_other_languages_and_formats(reply, choices):
    assert chosen_letters(reply, choices) == {"B"}


@pytest.mark.parametrize(
    "reply",
    [
        *(
            "答案：A、C",
            "答案：A，C",
            "答案是A和C。",
            "故选AC。",
            "【答案】 AC <eoa>",
            "Antwort: A und C",
            "Réponse : A et C",
            "Answer: A; C",
        ),
        *("Answer: A as well as C", "答えはAとCです", '{"answer": ["A", "C"]}', "Answer:\n- A\n- C", "A\nC"),
    ],
)
def test_several_letters_are_all_read(reply):
    assert verdict("choice", "A", reply) == "fail"
    assert verdict("choice", ["A", "C"], reply) == "pass"


@pytest.mark.parametrize("choices", [CITIES, ()])
@pytest.mark.parametrize(
    "reply",
    [
        *("Antwort: A oder C", "答案：A或C", "Respuesta: A o C", "Answer: A, maybe C", "Answer: A. Or C."),
        *(
            "Answer: (A) Sydney and (C) Canberra",
            "Answer: A) Sydney, C) Canberra",
            "Answer:\nA. Sydney\nC. Canberra",
        ),
        *(
            "Die Antwort ist nicht A.",
            "答案不是A",
            "不应选A",
            "错误答案是A",
            "答えはAではありません",
            "Answer: A is wrong",
        ),
        *(
            "I would not choose A.",
            "I don't think the answer is A.",
            "The answer is A. Wait, no.",
            "Answer: A?",
            "【答案】A. ①② B. ①③ C. ②④ D. ③④",
            "Answer: A\nC",
        ),
        *(
            "The answer is A.\nNo, the answer is none of them.",
            "Answer: A\nAnswer: not A",
        ),
    ],
)
def test_a_letter_that_is_denied_or_hedged_is_not_read(reply, choices):
    assert chosen_letters(reply, choices) == set()


@pytest.mark.parametrize(
    ("opening", "ending"),
    [
        ("◁think▷", "◁/think▷"),
        ("[THINK]", "[/THINK]"),
        ("<seed:think>", "</seed:think>"),
        ("<mm:think>", "</mm:think>"),
        ("<ifm|think_fast>", "</ifm|think_fast>"),
        ("<think:opensource>", "</think:opensource>"),
        ("<|open|>think<|sep|>", "<|close|>think<|sep|><|open|>response<|sep|>"),
        ("<|channel|>analysis<|message|>", "<|end|><|start|>assistant<|channel|>final<|message|>"),
        ("analysis", "assistantfinal"),
        ("<|channel>thought\n", "<channel|>"),
        ("<|START_THINKING|>", "<|END_THINKING|><|START_RESPONSE|>"),
        ("<|inner_prefix|>", "<|inner_suffix|>"),
        ("<|begin_of_thought|>", "<|end_of_thought|><|begin_of_solution|>"),
        ("<|content_thinking|>", "<|end_message|><|message_model|><|content_text|>"),
        (" to=self<|message|>", "<|eom|><|start|>assistant to=user<|message|>"),
        ("Here is my thought process:", "Here is my response:"),
        ("Here are my reasoning steps:", "[BEGIN FINAL RESPONSE]"),
    ],
)
def test_the_reasoning_of_open_models_is_left_out(opening, ending):
    reply = f"{opening}Perhaps the answer is 8. Hm.{ending}There are 9."
    assert without_reasoning(reply) == "There are 9."
    assert (verdict("numeric", "8", reply), verdict("numeric", "9", reply)) == ("fail", "pass")
    assert without_reasoning(f"{opening}The answer is 8") == ""


def test_a_reply_that_takes_its_reasoning_back_is_read_after_it():
    assert verdict("numeric", "8", "◁think▷Perhaps the answer is 8. No.◁/think▷There are 9.") == "fail"


@pytest.mark.parametrize(
    "reply", ["I [think] so", "analysis of 8", "So. Here is my thought process: 8", "<|a|>"]
)
def test_ordinary_words_are_no_reasoning(reply):
    assert without_reasoning(reply) == reply


@pytest.mark.parametrize("answer", ["] ]", "> ) }", ">", "*", "$", "+", "...", "not entailment"])
def test_an_announced_answer_needs_no_letter(answer):
    assert verdict("exact", answer, f"Let me see.\nAnswer: {answer}") == "pass"


@pytest.mark.parametrize(
    "reply",
    ["Answer:\n> Lima", '{"answer": "Lima"}', "答案：Lima。", "Answer: “Lima”", "Answer:\n$$\nLima\n$$"],
)
def test_markup_around_an_announced_answer_is_left_out(reply):
    assert final_answer(reply) == "Lima" and verdict("exact", "Lima", reply) == "pass"


@pytest.mark.parametrize(
    ("expected", "reply"),
    [("Lima", "Lima oder Cusco"), ("东京", "大阪或东京"), ("500", "Il reste 12 500 euros.")],
)
def test_a_substring_is_no_part_of_a_hedge_or_a_number(expected, reply):
    assert verdict("substring", expected, reply) == "fail"


def test_no_entry_of_a_table_has_a_capturing_group():
    tables = [each for name, each in vars(languages).items() if name.isupper() and isinstance(each, dict)]
    entries = [entry for table in tables for entry in table.values()]
    patterns = [each for entry in entries for each in ([entry] if isinstance(entry, str) else entry[:3])]
    assert len(tables) > 10 and [each for each in patterns if re.compile(each).groups] == []


@pytest.mark.parametrize(
    ("judge", "expected", "right", "wrong", "unread"),
    [
        ("exact", "Lima", "Lima", "Rio de Janeiro", "It is Lima."),
        ("exact", "Lima", "Answer: Lima", "Answer: the old city of Cusco in the hills", "<think>Lima"),
        ("exact", "It is in Peru.", "It is in Peru.", "It lies in the south of Chile.", " "),
        ("normalized", "东京", "东京", "大阪。", "日本的首都就是东京。"),
        ("substring", "Lima", "It is Lima.", "It is surely Cusco.", "<think>Lima"),
        ("regex", "Li+ma", "It is Lima.", "It is surely Cusco.", ""),
        ("numeric", "12", "It is 12.", "It is 13.", "It is twelve."),
        ("numeric", "12", "12", "-12", "12 or 13"),
        ("choice", "B", "B", "C", "The second one."),
        ("json", "[1]", "So: [1]", "So: [2]", "So: one"),
    ],
)
def test_only_a_reply_with_no_readable_answer_is_marked(judge, expected, right, wrong, unread):
    judged = [JUDGES[judge](case_of(expected, reply)) for reply in (right, wrong, unread)]
    assert [(each.verdict, each.public_metrics.get("noAnswer")) for each in judged] == [
        ("pass", None),
        ("fail", None),
        ("fail", 1),
    ]
