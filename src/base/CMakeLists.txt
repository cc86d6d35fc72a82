# The libraries that enter every process link only the files that they need of this.
margay_folder(base BY_FILE LINKS fmt::fmt Threads::Threads)
