"""Tasks and labels in spreadsheets: out as CSV or xlsx, and back as uploads."""
