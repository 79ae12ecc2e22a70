"""Recognition of people's names from the distinct values of a text column."""

import re
import unicodedata
from collections.abc import Sequence
from statistics import fmean

import numpy as np
from numpy.typing import NDArray

MAX_SAMPLED_LEVELS = 200
MIN_UNLISTED_LEVELS = 10  # with fewer levels, capitalisation alone does not tell names from categories
MIN_REPEATED_LEVELS = 20  # more than a categorical feature keeps
MIN_MEAN_ROWS, MAX_MEAN_ROWS = 1.5, 25  # per patient
MAX_ROW_COUNT_RATIO = 5  # of the most frequent level to the mean; countries and diagnoses are more skewed

# Frequent given and family names, folded. Those that are also colours, months or common words are omitted.
COMMON_NAMES = frozenset(
    re.findall(
        r"\w+",
        """
        aaron abdul abdullah adam adams adriana agnieszka ahmad ahmed aisha akira alan albert alberto alejandro
        alessandro alex alexander alexandra ali alice alicia allen alvarez amanda amir amit amy ana anderson andersen
        andersson andre andrea andreas andrew andrzej angela anil ann anna anne anthony antonio arjun arthur ashley
        aydin ayse bailey baker bakker barbara bauer beatriz becker ben benjamin bernard betty beverly bianchi birgit
        bob brandon brenda brian brooks bruce bruno bui camille campbell carl carlos carmen carol caroline carolyn
        carter castillo castro catherine celik chan chang charles chavez chen cheryl chiara chloe choi chris christian
        christina christine christopher claire clara clark claudia collins colombo cooper costa cox cristina cruz
        cynthia daniel daniela danielle das dave david davies davis deborah debra demir denise dennis devi diana diane
        diaz diego dieter dmitri donald donna doris dorothy douglas dubois durand dylan eduardo edward edwards elena
        elisabeth elizabeth emily emma eric erik eriksson esposito ethan eva evans evelyn ewa fatima fatma felix
        fernandez fernando ferrari ferreira fischer flores foster francesca francesco francisco francois frank franz
        gabriel gabriele gao garcia gary george gerald giovanni giulia giuseppe gloria gomes gomez gonzalez grace
        gregory guo gupta gutierrez hannah hans hansen harold harris harry hassan hayashi heather heinz helen helga
        henry hernandez hiroshi hoang hoffmann howard huang hughes hugo hussain hussein ian ibrahim igor ines ingrid
        inoue irene irina isabel isabella isabelle ito ivan ivanov jack jacob jacqueline jacques james jan jane janet
        jansen janssen jason javier jean jeffrey jennifer jens jensen jeremy jerry jessica jimenez joan joao joe johan
        johanna johannes johansson john johnson jonas jonathan jones jorge jose josef joseph joshua joyce juan judith
        julia julie jung jurgen justin kang karen karin karl karlsson katarzyna katharina katherine kathleen kato kaya
        keith kelly kenji kenneth kevin khan kim kimberly kimura klaus klein kobayashi koch kowalski krzysztof kumar
        kyle larry lars larsen larsson laura lauren laurent lea lee lefebvre lena leon leroy lewis li liam lin linda
        lisa liu lopez louis louise luca lucas lucia lucy luis lukas manuel manuela marc marco margaret maria marie
        marina mario mark markus marta martha martin martina martinez martins mary matsumoto matteo matthew matthias
        max megan mehmet melissa mendoza meyer mia michael michel michelle miguel mike miller mitchell mohamed mohammad
        mohammed monica monika moore morales moreau moreno morgan morris mueller muhammad muller munoz murphy mustafa
        myers nakamura nancy natalia natalie nathalie nathan nelson neumann nguyen nicholas nicolas nicole nielsen
        nilsson nina noah novak nowak okafor olga oliveira oliver olivia olsen omar ortiz oscar ozturk pablo pamela
        paolo park parker patel patricia patrick paul paula pedersen pedro pereira perez peter peterson petra petrov
        pham philip philippe phillips pierre piotr priya rachel rafael rahman rahul raj ramirez ramos raymond rebecca
        renate reyes ricardo ricci richard richardson richter rivera robert roberto roberts robinson rodrigues
        rodriguez roger rogers romano romero ronald rosa ross rossi ruiz russo ruth ryan sabine sahin saito samantha
        samuel sanchez sanders sandra santos sara sarah sasaki sato schafer schmid schmidt schmitt schneider schroder
        schulz schwarz scott sean sebastian sergei sergio shah sharma sharon shimizu shirley silva silvia simon singh
        smith sofia sophia sophie sousa souza stefan stephanie stephen steven stewart sunil susan susanne suzuki sven
        takahashi takeshi tan tanaka taylor teresa thomas thompson tim timothy tom tomasz torres tran turner tyler
        ursula uwe valentina vargas victor vincent visser vries wagner walker walter wang watanabe watson weber werner
        william williams wilson wolfgang wong wright wu xu yamada yamaguchi yamamoto yang yildiz yilmaz yoshida yuki
        yusuf zhang zhao zhou zhu zimmermann zoe
        александр алексеи анна андреи дмитрии елена иван ирина мария михаил наталья ольга сергеи татьяна
        محمد احمد علي حسن حسين عبد عبدالله خالد عمر فاطمة مريم سارة يوسف ابراهيم محمود زينب כהן לוי דוד משה שרה
        """,
    )
)
FAMILY_NAME_ENDING = re.compile(r".{2,}(sson|[sc]k[iy]|[sc]ka|ova|enko|escu|poulos|mann|[ое]ва?|ович|овна|енко)")
EAST_ASIAN_NAME = re.compile(
    r"[王李张張刘劉陈陳杨楊黄黃赵趙吴吳周徐孙孫马馬朱胡郭何林罗羅郑鄭梁谢謝宋唐许許韩韓冯馮邓鄧曹彭曾肖田董袁潘于蒋蔡余杜叶葉程苏魏吕丁任沈姚"
    r"卢姜崔钟谭陆汪范金廖贾夏韦傅方邹孟熊秦邱江尹薛段雷侯龙史陶黎贺顾毛郝龚邵万钱严武戴莫孔向汤][一-鿿]{1,2}"
    r"|[김이박최정강조윤장임한오서신권황안송류전홍고문양손배백허유남][가-힣]{2}"
    r"|(.?[藤田木橋辺邊本村林井山川野島原崎岡谷池森沢澤]|渡部|清水|阿部|高[木橋田]|三浦|中西|佐々木|長谷川)[ぁ-鿿]{0,4}"
)
TITLE = re.compile(r"(mrs?|miss|dr|prof|herr|frau|mme|mlle|sra?|dott)\.? .+|.+(さん|様|先生|女士)", re.I)
PARTICLES = frozenset(
    ["van", "von", "der", "den", "de", "del", "della", "di", "da", "do", "dos", "du", "la", "pan", "pani"]
)
NAME_WORD = re.compile(r"[^\s,.()_\-‐・]+")
NUMBER_SUFFIX = re.compile(r"[ _(#]*\d[\d./-]*\)?$")  # a birth date or a record number after the name
NOT_IN_NAMES = re.compile(r"[\d/+:;=<>%&\[\]|?]")
# Medical, geographic and institutional vocabulary, by whole word or by ending.
CATEGORY_WORD = re.compile(
    r"acute|chronic|other|unknown|none|not?|and|of|with|type|stage|grade|left|right|upper|lower|high|low|normal|mild"
    r"|severe|disease|disorder|syndrome|failure|cancer|tumou?r|injury|fracture|pain|heart|lung|liver|kidney|renal|cell"
    r"|blood|diabetes|stroke|morbus|acid|sodium|vitamin|oil|diet|milk|group|control|unit|care|medical|medicine|health"
    r"|general|hospital|hopital|clinic|clinica|cent(er|re|ro)|university|college|institute|infirmary|county|city|saint"
    r"|st|san|new|united|republic|islands?|(north|south|east|west)(ern)?|central|school|degree|worker|manager|engineer"
    r"|.*(itis|osis|emia|noma|phoma|coma|pathy|ectomy|otomy|plasty|scopy|therapy|ology|surgery|tion|sion|klinik(um)?"
    r"|krankenhaus|coccus|bacter(ium)?|bacillus|monas|oides|virus|mycin|cillin|statin|azole|pril|sartan|olol|mab|inib)"
    r"|.*[病症癌炎瘤院科型期群组組薬药素酸菌县県市省区암염병]"
)


def fold_text(text: str) -> str:
    """Return `text` in lower case and without diacritics."""
    letters = (char for char in unicodedata.normalize("NFKD", text.casefold()) if not unicodedata.combining(char))
    return unicodedata.normalize("NFC", "".join(letters))


def are_person_names(levels: Sequence[str], has_category_heading: bool = False) -> bool:
    """Whether the distinct values `levels` are people's names. Under a category's heading, only listed names count."""
    levels = levels[:: len(levels) // MAX_SAMPLED_LEVELS + 1]
    stems = dict.fromkeys(NUMBER_SUFFIX.sub("", level) for level in levels)
    names = [stem for stem in stems if not NOT_IN_NAMES.search(stem) and 0 < len(_split_name(stem)) <= 5]
    if len(names) < max(3, 0.8 * len(levels)):
        return False
    words = [_split_name(name) for name in names]
    folded = [list(map(fold_text, parts)) for parts in words]
    if fmean(map(_has_category_word, names)) > 0.15:
        return False
    listed_count = sum(map(_is_listed_name, names, folded, strict=True))
    listed_fraction = listed_count / len(names)
    full_name_fraction = fmean(map(_is_full_name, words))
    if has_category_heading:
        return listed_fraction >= 0.6 and full_name_fraction >= 0.8
    common_count = sum(not COMMON_NAMES.isdisjoint(parts) for parts in folded)
    if len(names) >= 2 * MIN_UNLISTED_LEVELS and common_count >= max(3, 0.08 * len(names)):
        return True
    if listed_count >= 3 and listed_fraction >= (0.5 if len(names) >= MIN_UNLISTED_LEVELS else 0.6):
        return True
    return len(names) >= MIN_UNLISTED_LEVELS and full_name_fraction >= 0.85


def may_be_repeated_names(levels: Sequence[str], codes: NDArray[np.float64]) -> bool:
    """Whether many words repeat as the names in a table of visits do. `codes`, shape (samples,), index `levels`."""
    if len(levels) <= MIN_REPEATED_LEVELS:
        return False
    counts = np.bincount(codes[~np.isnan(codes)].astype(np.intp), minlength=len(levels))
    if not MIN_MEAN_ROWS <= counts.mean() <= MAX_MEAN_ROWS or counts.max() > MAX_ROW_COUNT_RATIO * counts.mean():
        return False
    levels = levels[:: len(levels) // MAX_SAMPLED_LEVELS + 1]
    return fmean(bool(NOT_IN_NAMES.search(level)) or _has_category_word(level) for level in levels) <= 0.15


def _has_category_word(name: str) -> bool:
    return any(CATEGORY_WORD.fullmatch(fold_text(word)) for word in _split_name(name))


def _split_name(name: str) -> list[str]:
    return [word for word in NAME_WORD.findall(name) if word not in PARTICLES]


def _is_listed_name(name: str, folded_words: list[str]) -> bool:
    is_listed = any(word in COMMON_NAMES or FAMILY_NAME_ENDING.fullmatch(word) for word in folded_words)
    return is_listed or bool(TITLE.fullmatch(name) or EAST_ASIAN_NAME.fullmatch("".join(name.split())))


def _is_full_name(words: list[str]) -> bool:
    """Several words, none in lower case: a species' epithet and most diagnoses are."""
    return len(words) > 1 and not any(word.islower() for word in words)
