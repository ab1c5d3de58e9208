"""The sidecar under load, under attack and among failures, all on loopback."""
