"""From cells to the numbers that are clustered: column roles, gaps and scaling, frozen in a recipe."""
