from streamlit.testing.v1 import AppTest


def render_page():
    import streamlit as st

    from gda.ui.components.widgets import render_paginator, render_selectbox

    state = st.session_state
    render_selectbox(
        "Data", {None: "same", 1: "same", 2: "upload"}, "data", state.get("value"), lambda new: state.update(value=new)
    )
    st.text(list(render_paginator("Classes", list("abcde"), "classes", 2)))


def test_stale_browser_value_does_not_revert_change():
    test = AppTest.from_function(render_page, default_timeout=60).run()
    stale_widget_states = test._tree.get_widget_states()
    test.session_state["value"] = 2
    test._run(stale_widget_states)
    test._run(stale_widget_states)
    assert (test.session_state["value"], test.selectbox[0].value) == (2, "upload")


def test_selectbox_distinguishes_options_with_equal_labels():
    test = AppTest.from_function(render_page, default_timeout=60).run()
    assert test.selectbox[0].select_index(1).run().session_state["value"] == 1


def test_paginator_returns_indices_of_selected_page():
    test = AppTest.from_function(render_page, default_timeout=60).run()
    assert test.selectbox[1].select("c to d").run().text[0].value == "[2, 3]"


def test_edit_of_replaced_widget_is_applied():
    test = AppTest.from_function(render_page, default_timeout=60).run()
    edited_widget_states = test.selectbox[0].select_index(1).root.get_widget_states()
    test.selectbox[0].select_index(0)
    test.session_state["value"] = 2
    test.run()
    assert test._run(edited_widget_states).session_state["value"] == 1


def test_repeated_edit_of_replaced_widget_does_not_revert_change():
    test = AppTest.from_function(render_page, default_timeout=60).run()
    edited_widget_states = test.selectbox[0].select_index(1).root.get_widget_states()
    test._run(edited_widget_states)
    test.session_state["value"] = 2
    test.run()
    assert test._run(edited_widget_states).session_state["value"] == 2
