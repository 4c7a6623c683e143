"""The options that control how a file is parsed into a table."""

from dataclasses import dataclass

ENCODINGS = {
    "Unicode (UTF-8)": "utf-8-sig",
    "Western European (Excel on Windows)": "cp1252",
    "Unicode text (UTF-16)": "utf-16",
    "Central European (Excel on Windows)": "cp1250",
    "Cyrillic (Excel on Windows)": "cp1251",
    "Greek (Excel on Windows)": "cp1253",
    "Turkish (Excel on Windows)": "cp1254",
    "Western European (older Mac)": "mac_roman",
    "Japanese (Shift JIS)": "cp932",
    "Simplified Chinese (GB 18030)": "gb18030",
    "Traditional Chinese (Big5)": "cp950",
    "Korean (Windows)": "cp949",
}
SEPARATORS = {"Tab": "\t", "Semicolon": ";", "Vertical bar": "|", "Comma": ",", "Spaces": " "}


@dataclass(frozen=True)
class ParseOptions:
    """None means detected. In `Table.layout`, None remains only where the option does not apply to the format."""

    encoding: str = "utf-8-sig"
    sheet: str | None = None
    separator: str | None = None
    decimal: str | None = None  # "." or ","
    header: bool | None = None
    skip: int | None = None  # lines above the header
    units_row: bool | None = None  # a row of units under the header
    turned: bool | None = None  # transposed: the cases are in columns
    percent_points: bool = False  # 12% is 12, and not 0.12 as in a spreadsheet
