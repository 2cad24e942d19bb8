"""xarray's DataArray, which is matched by its dimensions and coordinates."""
