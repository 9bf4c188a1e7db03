"""`spec.backup`: two CronJobs that move data between a system and an S3 bucket."""
