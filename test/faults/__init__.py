"""The fault campaign. test/README.md says what it does; campaign.py runs it."""
