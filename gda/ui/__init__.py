"""The only package that imports Streamlit: routing, session state, components and panels."""
