"""Where two versions of an agent part, and whether that is more than noise."""
