"""The main job: moments, the parameters that they give, and the transform that applies those."""
