ALTER TABLE erasures ADD COLUMN IF NOT EXISTS `marked` Bool AFTER removed;
ALTER TABLE erasures ADD COLUMN IF NOT EXISTS `ids_hashed` Bool AFTER marked;
