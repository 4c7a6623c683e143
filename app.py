"""GDA Dashboard. Run it with `streamlit run app.py`."""

from gda.ui.code_update import synchronize_session

# After an update this file may run against the old modules, so it imports nothing else before this call.
synchronize_session()

from gda.ui.navigation import run_router  # noqa: E402

run_router()
