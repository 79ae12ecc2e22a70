"""The Qt user interface. All computation is in `engine`."""
