"""Compares the engine with diffusers, stage by stage. ops/verify-model runs it, and docs/verifying.md explains it."""
