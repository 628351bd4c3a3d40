"""Every known answer for the built-in scenarios. The one place where a mechanism's own formulas appear."""
