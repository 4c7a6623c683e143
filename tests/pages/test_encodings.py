"""Encoding buttons and menu options show an excerpt of the decoded file."""

CONTENTS = "size,tree\n" + "".join(f"{1.5 * row % 7},{['дуб', '*ель*'][row % 2]}\n" for row in range(20))


def get_menu_options(page):
    return next(menu.options for menu in page.test.selectbox if menu.label == "Encoding")


def test_button_shows_an_excerpt_and_applies_its_encoding(app):
    page = app("fit", CONTENTS.encode("cp1251")).click_button("Cyrillic (Excel on Windows): “0.0,дуб”")
    assert list(page.workspace.study.model.classes) == ["*ель*", "дуб"]


def test_excerpt_in_a_button_is_not_markdown(app):
    page = app("fit", CONTENTS.replace("дуб", "*дуб*").encode("cp1251"))
    assert r"Cyrillic (Excel on Windows): “0.0,\*дуб\*”" in [button.label for button in page.test.button]


def test_menu_keeps_its_excerpts_after_a_wrong_choice(app):
    page = app("fit", CONTENTS.encode("cp1251")).select_option(
        "Encoding", "Western European (Excel on Windows): “0.0,äóá”"
    )
    page.test.session_state["parser settings"] = True
    assert "Cyrillic (Excel on Windows): “0.0,дуб”" in get_menu_options(page.run_script())
