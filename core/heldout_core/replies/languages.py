# ruff: noqa: RUF001 - the tables hold other scripts on purpose
"""The words that show how a reply means a number or a letter. A language is one line of each table.

Every entry is a regular expression in lower case, without a capturing group. The tables are searched together,
since a reply does not say its language. So a word that means something else in another language is left out.
"""

from collections.abc import Mapping
from typing import NamedTuple


class Announcement(NamedTuple):
    """How a noun announces an answer: `before`, the noun, `after` if present, and then `verb` or a colon.

    At the start of a line or sentence, `before` may be missing. An empty `before` allows anything.
    A noun that also heads the list of options is not `enough_alone`: it needs both `before` and `verb`.
    """

    before: str
    verb: str
    after: str = ""
    enough_alone: bool = True


_IS = r"is|are|(?:would|should|must|will) be"
_RIGHT = "the|my|final|correct|right|best|closest|likely|accurate|appropriate"
_RICHTIG = "die|meine|richtige|korrekte|endgültige"
_CHINESE_IS = r"(?:应该?|應該?|就)?(?:是|为|為|选择?|選擇?)"
_A_LETTER_FOLLOWS = r"(?=[ :：(（*$]{0,4}(?:[a-hａ-ｈ]{1,8}|[a-z])(?![a-z]))"

ANNOUNCEMENTS = {
    "answer": Announcement(
        _RIGHT, _IS, after=r"s| to (?:the|this|your) (?:question|problem)| \((?!(?:in )?words)[^()\n]{1,30}\)"
    ),
    "option": Announcement(f"{_RIGHT}|{_RICHTIG}|bonne", f"{_IS}|ist|est", enough_alone=False),
    "choice": Announcement(_RIGHT, _IS, enough_alone=False),
    "antwort": Announcement(f"{_RICHTIG}|end", "ist|lautet|sind|lauten|wäre", after="en"),
    "antwoord": Announcement("het|juiste|goede", "is|luidt"),
    "réponse": Announcement("la|ma|bonnes?", "est|sont|serait", after="s|s? (?:correcte|finale|exacte)s?"),
    "respuesta": Announcement("las?|mi", "es|son|sería", after="s|s? (?:correctas?|final)"),
    "opción": Announcement("la", "correcta es", enough_alone=False),
    "alternativa": Announcement("a", "correta é", enough_alone=False),
    "resposta": Announcement("a|minha", "é|seria", after=" correta| certa| final"),
    "risposta": Announcement("la|mia", "è|sarebbe", after=" corretta| giusta| esatta| finale"),
    "odpowiedź": Announcement("poprawna|prawidłowa|ostateczna", "to|brzmi"),
    "ответ": Announcement("правильный|верный|окончательный|итоговый|мой|,", "это|будет|—"),
    "відповідь": Announcement("правильна|остаточна|,", "це|—"),
    "cevap": Announcement("doğru|nihai", r"(?=[a-z]\b|\d)"),
    "jawaban": Announcement("jadi,?", "adalah", after="nya| yang benar"),
    "đáp án": Announcement("vậy", "là", after=" đúng"),
    "jibu": Announcement("hivyo,?", "ni", after=" sahihi"),
    "答案": Announcement("最终|最終|", _CHINESE_IS, after="选项"),
    "选项": Announcement("正确的?", _CHINESE_IS, enough_alone=False),
    "选": Announcement("故|所以|因此|应该?|本题|我|[,，]", _A_LETTER_FOLLOWS, after="择"),
    "選": Announcement("故|所以|因此|應該?|本題|我|[,，]", _A_LETTER_FOLLOWS, after="擇"),
    "答え": Announcement("", "は、?"),
    "正解": Announcement("", "は、?"),
    "回答": Announcement("最終", "は、?"),
    "답": Announcement("정|최종|따라서", "은", after="변"),
    "คำตอบ": Announcement("", "คือ", after="ที่ถูกต้อง"),
    "उत्तर": Announcement("सही|अंतिम", "है"),
    "الإجابة": Announcement("", "هي", after=" الصحيحة| النهائية"),
}

# An announcement that holds one of these replaces a box before it.
FINAL = {
    "English, French, Italian, Portuguese, Spanish": "finale?",
    "German": "endgültige",
    "Russian": "окончательный|итоговый",
    "Chinese, Japanese": "最终|最終",
    "Korean": "최종",
}

# What may stand between an announcement and an option's letter.
THEREFORE = {
    "English": "therefore|thus|clearly|both|indeed|actually|definitely|probably|(?:most )?likely",
    "German": "also|daher|somit",
    "French": "donc",
}
OPTION = {
    "English, French, German": "options?|choices?|letters?|lettre|buchstabe|antwort",
    "Italian, Portuguese, Spanish": "opci[oó]n|opção|opzione|alternativa|letra|lettera",
    "Russian": "вариант",
    "Chinese, Japanese": "选项|選項|選択肢|选",
}

OR = {
    "English": "or|and/or",
    "German": "oder|bzw",
    "French, Portuguese": "ou",
    "Italian": "oppure",
    "Danish, Norwegian, Swedish": "eller",
    "Czech, Polish": "nebo|lub|albo",
    "Russian, Ukrainian": "или|либо|або",
    "Turkish": "veya|ya da",
    "Indonesian": "atau",
    "Vietnamese": "hoặc",
    "Chinese": "或者?是?|还是|還是",
    "Japanese": "または|又は|あるいは|もしくは",
    "Korean": "또는|혹은|아니면",
    "Thai": "หรือ",
    "Hindi": "या|अथवा",
    "Arabic": "أو",
}
# These are common words elsewhere, so they mean "or" only between two numbers or letters.
SHORT_OR = {
    "English": r"versus|vs\.?",
    "Italian, Spanish": "o|u|ó",
    "Swahili": "au",
    "Japanese": "か",
    "Korean": "이?나",
}

MAYBE = {
    "English": "maybe|perhaps|possibly|alternatively|otherwise",
    "German": "vielleicht|eventuell",
    "French": "peut-être",
    "Portuguese, Spanish": "talvez|tal vez|quizás?",
    "Italian": "forse",
    "Russian": "возможно|может быть",
    "Chinese": "也许是?|也?可能是?",
}

AND = {
    "English": "and(?: also)?|as well as|plus",
    "German": "und|sowie",
    "French": "et",
    "Dutch, Italian, Portuguese, Spanish": "en|e|y",
    "Russian": "и",
    "Turkish": "ve",
    "Indonesian": "dan",
    "Vietnamese": "và",
    "Chinese": "和|与|與|以?及",
    "Japanese": "と|および",
    "Korean": "와|과|및",
    "Thai": "และ",
    "Hindi": "और",
    "Arabic": "و",
}

# A range is "between" two numbers that are joined by "and", or runs from one "to" the other.
BETWEEN = {
    "English": "between",
    "German": "zwischen",
    "French, Portuguese, Spanish": "entre",
    "Italian": "tra|fra",
    "Russian": "между",
    "Chinese": "介于|在",
}
TO = {
    "English": "to|through",
    "German": "bis",
    "French, Italian, Portuguese, Spanish": "à|a|hasta|até",
    "Russian": "до",
    "Chinese, Japanese, Korean": "到|至|から|~|〜",
}
# After one of these, "from 12 to 13" is no range, but says how something became 13.
BECOMING = {
    "English": "(?:increas|decreas|chang|rais|reduc|mov|improv|doubl)(?:e[sd]?|ing)|(?:jump|climb|drop)p?(?:s|ed|ing)?"
    "|rises?|risen|rose|grows?|grown|grew|falls?|fallen|fell|shrinks?|shrank|goes|gone|went|up|down",
}
# Between two of these, "or" gives one amount in another unit.
MEASURES = {
    "Symbols": "[kcm]?m|[km]?g|ml|l|h|s|min|sec|hrs?|ft|oz|lbs?|mph|°[cf]",
    "English": "(?:second|minute|hour|day|week|month|year|decade|yard|mile|ounce|pound|ton|tonne|cup|pint|quart|gallon"
    "|dollar|cent|degree|radian|(?:kilo|centi|milli)?(?:met(?:er|re)|lit(?:er|re)|gram))s?|inch(?:es)?|foot|feet",
    "German": "sekunden?|minuten|stunden?|tage?|wochen?",
    "French, Portuguese, Spanish": "(?:seconde|segundo|minuto|heure|hora|jour|d[ií]a)s?",
    "Chinese, Japanese": "秒|分钟?|小时|時間|天|周|[千厘毫]?米|公里|千?克|毫?升",
}

# These stand before what they deny.
NOT = {
    "English": "not|cannot|[a-z]{2,6}n['’]t|never|neither|nor|rather than|(?<!none )(?<!no )other than|instead of"
    "|by no means|anything but|except",
    "German": "nicht|keine?[nms]?|weder",
    "Dutch": "niet|geen",
    "French": "pas|jamais",
    "Italian": "non(?= )",
    "Portuguese": "não|nem",
    "Spanish": "no (?:es|son|era|eran|será|sería|hay|puede|pueden|tiene|quedan?)|nunca",
    "Danish, Norwegian, Swedish": "ikke|inte",
    "Czech, Polish": "není|nie",
    "Russian, Ukrainian": "не",
    "Indonesian": "bukan|tidak",
    "Vietnamese": "không phải(?: là)?",
    "Swahili": "siyo|sio",
    "Chinese": "(?:不|并非|並非)(?:应该?|應該?|可能|能|会|會)?(?:是|为|為|等于|等於|选择?|選擇?|止|到|足)?",
    "Thai": "ไม่ใช่|ไม่เท่ากับ",
    "Arabic": "ليست?",
}
# After these words, a negation before them is about something else: "those that are not red are 12".
CLAUSE_WORDS = {
    "English": "is|are|was|were|equals|but|so|then|thus|and|because|for|in|on|at|of|with|until|after|only",
    "German": "ist|sind|beträgt|sondern|also|und|nur",
    "French": "est|sont|mais|donc|et",
    "Italian, Portuguese, Spanish": "es|son|sino|pero|mas|ma|y|e",
    "Russian": "а|но|и",
}
# These stand after what they deny.
NOT_AFTER = {
    "English": r"(?:is|was|would be) (?:wrong|incorrect|false)"
    r"|(?:is not|isn['’]t|cannot be|can['’]t be) (?:right|correct|it|the)",
    "German": r"ist (?:falsch|es nicht|nicht (?:richtig|korrekt|die))|nicht(?=[.!]|$)",
    "French": "est (?:faux|fausse|incorrecte?)|n['’]est pas (?:correcte?|la)",
    "Portuguese, Spanish": "es incorrect[oa]|no es (?:correct[oa]|la)|está errad[oa]",
    "Russian": "неверно|неправильно",
    "Turkish": "değil(?:dir)?",
    "Chinese": "(?:选?项)?(?:是?不对|是?不正确|是错|错误|不是(?:正确)?答案)",
    "Japanese": ".?(?:では|じゃ)(?:ない|なく|ありません)",
    "Korean": ".?[이가은는]? ?아[니닙닌님]",
    "Hindi": "नहीं",
}
# What is said after one of these is not asserted.
SUPPOSING = {
    "English": r"if|whether|suppose|assume|assuming|i doubt|(?:not|[a-z]{2,6}n['’]t) (?:think|believe|say|sure|true)"
    r"|(?<!as )you (?:said|claimed|suggested)|(?:might|may) (?:think|say|guess)",
    "German": "wenn|falls|ob",
    "French, Spanish": "si",
    "Russian": "если",
    "Chinese, Japanese": "如果|假设|若|错误的?|不|もし",
}
# A sentence that opens with one of these takes back the one before it.
TAKING_BACK = {
    "English": r"(?:(?:wait|actually|hmm|oh|oops),? ){1,3}no|no,? wait|scratch that|correction:"
    r"|(?<!\b[a-z]{2}\. )no(?=[.!]|, (?:it|there)\b)"  # not the name in "Dr. No"
    r"|(?:(?:but|wait|no|actually),? ){0,2}(?:that|this)(?:['’]s| is| was) (?:wrong|incorrect|not (?:right|correct))"
    r"|(?:(?:wait|actually|sorry|oops)[,.!]? ){1,3}(?:it(?:['’]s| is| should be)|i meant?)"
    r"(?= [*$(]*+(?:-?\d|(?-i:[A-Z])\b))"
    r"|(?:(?:but|wait|actually|sorry|oops)[,.!]? ){1,3}(?:i made an? (?:mistake|error)|i was wrong|my mistake)",
    "German": "nein",
    "Chinese": "不对",
}

# What follows "the answer is" when it remarks on an answer, and when it says that there is none.
REMARKS = {
    "English": "(?:un)?reasonable|sensible|plausible|consistent|correct|right|valid|verified|confirmed|unique"
    "|based on|rounded|accurate",
    "German": "richtig|korrekt|plausibel",
    "Chinese": "正确的|合理的",
}
NO_VALUE = {
    "English": r"none|no|neither|wrong|incorrect|invalid|impossible|undefined|unknown|unclear|indeterminate"
    r"|infinite|infinity|cannot|can['’]t",
    "German": "falsch|keine|unbekannt",
    "Chinese": "错|无|没有",
}

# A label for how sure a reply is. The number after it is not the answer.
CONFIDENCE = {
    "English": "(?:confidence|certainty)(?:[ _](?:score|level))?",
    "German": "konfidenz",
    "French, Portuguese, Spanish": "confiance|confiança|confianza",
    "Chinese": "置信度",
}

# How a number in words starts. It is not read, and neither is a number in digits that comes before it.
NUMBER_WORDS = {
    "English": "zero|one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve|twenty|forty"
    "|(?:thir|four|fif|six|seven|eigh|nine)t(?:een|y)|a (?:half|dozen|hundred|thousand|million)",
    "Chinese, Japanese": "[零二两三四五六七八九十]|一[十百千万]",
}
# Before a number, these make it a bound or another number. "At least" only says what was asked for.
BOUND_OR_SIGN = {
    "English": "(?:more|less|fewer|greater|larger|smaller|higher|lower) than|minus|negative"
    "|(?:^|(?<=is )|(?<=are ))(?:over|under|above|below|twice|half(?: of)?)|root of",
    "German": "(?:mehr|weniger|größer|kleiner) als",
    "French": "(?:plus|moins) (?:de|que)|(?<!au )moins",
    "Portuguese, Spanish": "(?:más|mais|menos) (?:de|que)|(?:mayor|menor|maior) que|(?<!al )(?<!lo )menos",
    "Italian": "(?:più|meno) di|meno",
    "Russian": "(?:больше|меньше|более|менее) чем|минус",
    "Chinese": "大于|小于|多于|少于|超过|负|負|零下|分之",
    "Japanese": "マイナス|分の",
    "Korean": "마이너스|영하|분의",
}
# After a number, these make it a bound or a part of another number.
CHANGING = {
    "English": "and an? (?:half|third|quarter)|squared|cubed"
    "|factorial|halves|thirds|(?:four|fif|six|seven|eigh|nin|ten|hundred|thousand|million)ths?"
    "|(?:degrees )?below zero|to the (?:power|[a-z]+th)",
    "German": "hoch(?= \\d)",
    "French, Portuguese, Spanish": "o (?:más|menos)|et demie?|y medi[oa]",
    "Russian": "с половиной",
    "Chinese, Japanese, Korean": "分之|分の|분의|以上|以下|未満",
}

SCALES = {
    12: "dozens?|dutzend|douzaines?|docenas?",
    100: "hundred|hundert|百(?!分)|백",
    10**3: "thousands?|tausend|mille|mila|тысяч[аи]?|тыс|ribu|nghìn"
    "|千(?![克米瓦卡焦帕赫伏])|천|พัน|हज़ार|हजार|ألف|آلاف",
    10**4: "万|萬|만|หมื่น",
    10**5: "lakhs?|लाख|แสน",
    10**6: "millions?|million(?:en|e)|mio|mill[oó]n(?:es)?|milh(?:ão|ões)|milion[eiy]?|milyon|miljoen|mln|mn"
    "|миллион(?:а|ов)?|млн|juta|triệu|百万|百萬|백만|ล้าน|مليون",
    10**7: "crores?|करोड़|千万|千萬|천만",
    10**8: "亿|億|억",
    10**9: "billions?|bn|milliard(?:s|en?)?|mrd|miliard[oiy]?|milyar|bilh(?:ão|ões)"
    "|миллиард(?:а|ов)?|млрд|مليار",
    10**12: "trillions?|万亿",
}
# Before a scale, these ask for a number in that scale.
HOW_MANY = {
    "English": "how many",
    "German": "wie viele",
    "French": "combien de",
    "Spanish": "cuánt[oa]s",
    "Chinese, Japanese": "多少|几|幾|何",
}
# These scale a number too, but by how much depends on the language or the field.
UNCLEAR_SCALES = {
    "English": "k|mil|mill|grand|tn|[a-z]{2,8}illions?|per mille|‰",
    "German, Spanish": "billionen|bill[oó]n(?:es)?|bio|tsd",
    "Chinese, Japanese, Korean": "十|兆|조",
}

# Latin, Greek, Cyrillic, Arabic and Devanagari. Other scripts put no space between words, or before a particle.
SPACED_LETTER = (
    "[A-Za-z\u00c0-\u00d6\u00d8-\u00f6\u00f8-\u024f\u0370-\u04ff\u0620-\u065f\u0900-\u0963\u1e00-\u1eff]"
)
_WORD_EDGE = f"(?!(?<={SPACED_LETTER}){SPACED_LETTER})"


def whole_words(pattern: str) -> str:
    """A pattern that matches in any letter case, and never starts or ends inside a word."""
    return f"(?:{_WORD_EDGE}(?i:{pattern}){_WORD_EDGE})"


def any_of(*tables: Mapping[str, str]) -> str:
    return whole_words("|".join(entry for table in tables for entry in table.values()))
