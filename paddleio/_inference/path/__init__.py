"""`install` puts this folder on `sys.path`, which `multiprocessing` hands to the processes that it spawns."""
