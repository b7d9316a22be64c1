

fedPlaceholder

net/mmMatMulfed