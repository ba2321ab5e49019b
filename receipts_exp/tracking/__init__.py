"""Mirror a run folder into MLflow. Only this package imports `mlflow`, and only when it is needed."""
