"""Long local jobs that an administrator starts and polls: the privacy audit and the model comparison."""
