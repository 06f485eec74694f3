defaultProject: acme
defaultLocation: EU
defaultDataset: shop
defaultAssertionDataset: checks
