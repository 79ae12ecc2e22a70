"""The citations of the methods paragraphs. A method adds its own works in `Method.references`."""

from collections.abc import Mapping

from engine.reporting.blocks import Text

CITATIONS = {
    "aitchison": "Aitchison J. The statistical analysis of compositional data. J R Stat Soc B. 1982;44(2):139–160. "
    "doi:10.1111/j.2517-6161.1982.tb01195.x",
    "willett": "Willett WC, Howe GR, Kushi LH. Adjustment for total energy intake in epidemiologic studies. "
    "Am J Clin Nutr. 1997;65(4 Suppl):1220S–1228S.",
    "benjamini": "Benjamini Y, Hochberg Y. Controlling the false discovery rate: a practical and powerful approach to "
    "multiple testing. J R Stat Soc B. 1995;57(1):289–300. doi:10.1111/j.2517-6161.1995.tb02031.x",
    "wilson": "Wilson EB. Probable inference, the law of succession, and statistical inference. J Am Stat Assoc. "
    "1927;22(158):209–212. doi:10.1080/01621459.1927.10502953",
    "firth": "Firth D. Bias reduction of maximum likelihood estimates. Biometrika. 1993;80(1):27–38. "
    "doi:10.1093/biomet/80.1.27",
    "mancl": "Mancl LA, DeRouen TA. A covariance estimator for GEE with improved small-sample properties. Biometrics. "
    "2001;57(1):126–134. doi:10.1111/j.0006-341X.2001.00126.x",
    "holm": "Holm S. A simple sequentially rejective multiple test procedure. Scand J Stat. 1979;6(2):65–70.",
}


class References:
    """Numbers references in order of first citation."""

    def __init__(self, method_citations: Mapping[str, str]) -> None:
        self._citations = {**CITATIONS, **method_citations}
        self._numbers: dict[str, int] = {}

    def __call__(self, key: str) -> str:
        return f"[{self._numbers.setdefault(key, len(self._numbers) + 1)}]"

    def build_list(self) -> list[Text]:
        return [
            Text(self._citations[key], "note", marker=f"[{number}]", keep_with_next=number < len(self._numbers))
            for key, number in self._numbers.items()
        ]
