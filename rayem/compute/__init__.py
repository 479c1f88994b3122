"""Where work runs: in this process or on Ray, and on which workers."""
