"""One page about a model. Python gathers the figures, and `page.js` lays them out."""
