margay_folder(memory USES base hostcode)
