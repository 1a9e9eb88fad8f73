"""The product's rules: enrol, decide, fit and swap models, erase, record events."""
