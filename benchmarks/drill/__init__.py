"""The fault drill: a real installation, a stand-in model, and a ledger kept by the clients."""
