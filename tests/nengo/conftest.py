import nengo

# Processes that share the cache wait for its lock.
nengo.rc["decoder_cache"]["enabled"] = "False"
