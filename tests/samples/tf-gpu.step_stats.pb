
_
,/job:localhost/replica:0/task:0/device:CPU:0/
batch€ΐΧ¨£εά(Bbatch = IteratorGetNext(it)
u
,/job:localhost/replica:0/task:0/device:GPU:0E
conv™ΐΧ¨£εά(
B2[GPU_0_bfc 2.2MB 2.2MB] conv = Conv2D(batch/_1, w)
f
/device:GPU:0/stream:all
conv:Conv2DΐΧ¨£εά(d
conv:Conv2D‚ΑΧ¨£εά(2
	_ZN4anonE΄ΑΧ¨£εά(
g
/device:GPU:0/memcpyO
edge_3_batch:MEMCPYHtoD”ΐΧ¨£εά(B)MEMCPYHtoD 400 bytes (Pageable to Device)
¶
/device:GPU:0/stream:13
conv:Conv2DΐΧ¨£εά(d
conv:Conv2D‚ΑΧ¨£εά(2
	_ZN4anonE΄ΑΧ¨£εά(O
edge_3_batch:MEMCPYHtoD”ΐΧ¨£εά(B)MEMCPYHtoD 400 bytes (Pageable to Device)