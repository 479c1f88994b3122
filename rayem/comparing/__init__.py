"""What a value means for a comparison. The blocker and the matchers' features share this, and no label is read."""
