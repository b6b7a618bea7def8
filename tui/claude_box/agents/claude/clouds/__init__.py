"""Claude through a company's cloud. A launch imports this only if a cloud is switched on."""
