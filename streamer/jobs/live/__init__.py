"""Running a camera or a feed through the pipeline to several outputs, for as long as it is wanted."""
