"""Bring what earlier releases stored up to today's form. Each function is called where its file is opened."""
