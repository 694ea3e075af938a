// Vector loads and stores.
