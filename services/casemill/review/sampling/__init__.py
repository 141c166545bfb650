"""Sampling: frames of requests, and stratified draws from them."""
