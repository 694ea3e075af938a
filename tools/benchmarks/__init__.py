"""The modules of tools/bench. Only those named peer_* and score need more than Python."""
