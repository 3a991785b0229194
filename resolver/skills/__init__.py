"""All that is particular to a `sendlock.yaml`: its entries, their versions, and how skills are found."""
