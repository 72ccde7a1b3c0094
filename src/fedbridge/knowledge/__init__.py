"""The shared, versioned knowledge base. It chunks and embeds each document once for all hospitals."""
