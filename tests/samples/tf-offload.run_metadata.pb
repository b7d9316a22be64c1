
ï
ì
,/job:localhost/replica:0/task:0/device:CPU:0/
pre€À„ÿ¨•÷(d:	èBpre = Cast()K
net/neuron_opäÀ„ÿ¨•÷(è:	èBnet/neuron_op = NeuronOp(pre)>
postÌÈ„ÿ¨•÷(2:	èBpost = Relu(net/neuron_op)