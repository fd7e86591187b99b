"""A guard writes its spend straight to the ledger, and its events name no transcript."""
