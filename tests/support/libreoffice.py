"""Recalculate formulas in LibreOffice Calc, with one process for a batch of files."""

import csv
import io
import re
import subprocess

import openpyxl

PROFILE = """<?xml version="1.0" encoding="UTF-8"?>
<oor:items xmlns:oor="http://openoffice.org/2001/registry">
<item oor:path="/org.openoffice.Setup/L10N"><prop oor:name="ooSetupSystemLocale"><value>{}</value></prop></item>
</oor:items>"""


def move_formula(formula, row):
    """Return `formula` with its cell references in `row`, as fill-down does."""
    parts = formula.split('"')
    parts[::2] = (re.sub(r"\b([A-Z]{1,3})\d+\b", rf"\g<1>{row}", part) for part in parts[::2])
    return '"'.join(parts)


def append_to_text_file(contents, separator, formula, rows):
    """Return a tab-separated copy with `formula` in its last column. Calc parses it as if typed in its locale."""
    records = list(csv.reader(io.StringIO(contents.decode("utf-8-sig"), newline=""), delimiter=separator))
    width, output = max(map(len, records)), io.StringIO()
    for row, record in enumerate(records, 1):
        last_cell = move_formula(formula, row) if row in rows else ""
        csv.writer(output, delimiter="\t").writerow([*record, *[""] * (width - len(record)), last_cell])
    return output.getvalue().encode()


def append_to_workbook(contents, formula, rows):
    workbook, output = openpyxl.load_workbook(io.BytesIO(contents)), io.BytesIO()
    column = workbook.active.max_column + 1
    for row in rows:
        workbook.active.cell(row, column, move_formula(formula, row))
    workbook.save(output)
    return output.getvalue()


def recalculate_formulas(files, directory, locale, detect_special_numbers=False):
    """Return the last column of each of `files` ({file name: bytes}), by file name without its suffix.

    `detect_special_numbers` makes the import of text convert percents, dates and booleans, as Excel's does.
    """
    (directory / "profile/user").mkdir(parents=True)
    (directory / "profile/user/registrymodifications.xcu").write_text(PROFILE.format(locale))
    for name, contents in files.items():
        (directory / name).write_bytes(contents)
    command = ["soffice", f"-env:UserInstallation={(directory / 'profile').as_uri()}", "--headless"]
    if all(name.endswith(".csv") for name in files):
        command.append(f"--infilter=CSV:9,34,76,1,,0,false,{str(detect_special_numbers).lower()}")
    command += ["--convert-to", "csv:Text - txt - csv (StarCalc):9,34,76", "--outdir", "output", *files]
    subprocess.run(command, cwd=directory, check=True, capture_output=True, timeout=300)
    columns = {}
    for path in (directory / "output").iterdir():
        with path.open(encoding="utf-8", newline="") as file:
            columns[path.stem] = [record[-1] if record else "" for record in csv.reader(file, delimiter="\t")]
    return columns
