"""Charts as Plotly dictionaries and scenes."""
