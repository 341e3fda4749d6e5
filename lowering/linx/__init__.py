"""The Linx back end: from tile ops to block assembly."""
