"""Score inputs. Data flows one way: model, probe, features, heads, verdict."""
