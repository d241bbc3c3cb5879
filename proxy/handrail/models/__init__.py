"""Detection models that run in this process. Their libraries are imported only once a policy loads one."""
