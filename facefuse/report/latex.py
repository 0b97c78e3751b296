"""Any text as LaTeX source that compiles with no package and under any engine."""

# ruff: noqa: RUF001  (letters that look like others are the subject here)

import re
import unicodedata

_SIGNS = {
    **{letter: "\\" + letter for letter in "&%$#_{}"},
    **{"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "|": r"\textbar{}"},
    **{"<": r"\textless{}", ">": r"\textgreater{}", "[": "{[}", "]": "{]}", "*": "{*}"},
    **{'"': r"\texttt{\char34}", "`": r"\textasciigrave{}"},
    **{
        "−": "$-$",
        "–": "--",
        "—": r"\textemdash{}",
        "†": r"\dag{}",
        "‡": r"\ddag{}",
        "…": r"\dots{}",
        "€": r"\texteuro{}",
    },
    **{"‘": "{`}", "’": "{'}", "“": "{``}", "”": "{''}"},
    **{"≤": r"$\leq$", "≥": r"$\geq$", "≠": r"$\neq$", "≈": r"$\approx$", "∞": r"$\infty$", "→": r"$\to$"},
    **{"α": r"$\alpha$", "β": r"$\beta$", "λ": r"$\lambda$", "μ": r"$\mu$", "σ": r"$\sigma$", "Δ": r"$\Delta$"},
}
# Of the Latin letters, pdfTeX has the first only in the T1 encoding, and the second in none.
_NEED_T1, _NOT_IN_PDFTEX = "«»ÐðÞþĄąĐđĘęĮįŊŋŲų", "ĦħĸĿŀŉŦŧſ"
_ACCENTS = dict(
    zip(
        "\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0323\u0326\u0327",
        "`'^~=u.\"rHvdcc",
        strict=True,
    )
)
# pdfTeX stops at a letter that its fonts lack, so there the letter's number stands in for it.
FOREIGN_LETTER = r"\providecommand{\foreignletter}[2]{\ifdefined\Umathcode#1\else{[}U+#2{]}\fi}"


def to_latex(text: str) -> str:
    """The text on one line. If the result uses `\\foreignletter`, `FOREIGN_LETTER` must come before it."""
    # Two hyphens would become a dash.
    runs = re.split("(?<=-)(?=-)", unicodedata.normalize("NFC", text))
    return "{}".join("".join(map(_letter, run)) for run in runs)


def _letter(letter: str) -> str:
    if letter in _SIGNS:
        return _SIGNS[letter]
    if not letter.isprintable():
        return " "
    if letter in _NEED_T1:
        return rf"{{\ifdefined\Umathcode\else\fontencoding{{T1}}\selectfont\fi {letter}}}"
    if ord(letter) < 0x180 and letter not in _NOT_IN_PDFTEX:
        return letter
    source, *accents = list(unicodedata.normalize("NFD", letter))
    if source.isascii() and source.isalpha() and all(accent in _ACCENTS for accent in accents):
        for accent in accents:
            source = f"\\{_ACCENTS[accent]}{{{source}}}"
        return source
    return rf"\foreignletter{{{letter}}}{{{ord(letter):04X}}}"
