"""What workers compute: image features, models and the tasks that wrap them."""
