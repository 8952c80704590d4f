"""Labelled data, as users and the public data sets lay it out."""
