margay_folder(inspect USES libraries api attach devrt program)
