"""The prior shifts lesson."""
