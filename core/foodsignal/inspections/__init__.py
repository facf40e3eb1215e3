"""Inspection and licence records: reading them, matching them to merchants, and backtesting."""
