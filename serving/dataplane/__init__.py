"""Admit a request, batch it, score it and apply the policy, whatever transport it came by.

A front turns its message into an `InferenceRequest` and awaits `DataPlane.infer`, which hands it
to a `GuardedModel`, whose `Batcher` runs the detector. Nothing here imports gRPC or HTTP.
"""
