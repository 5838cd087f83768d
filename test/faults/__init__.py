"""The fault campaign. docs/guarantees.md says what it does; campaign.py runs it."""
